"""An ordinary migration.  The grid and its view get the column too."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("roads", "0002_gridindex")]
    operations = [migrations.AddField("Road", "lanes", models.IntegerField(default=2))]
