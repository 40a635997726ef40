"""Django drops a column with CASCADE, which leaves the grid in place."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("roads", "0003_add_lanes")]
    operations = [migrations.RemoveField("Road", "lanes")]
