"""The table of roads.  With the demo's data loaded, pass --fake-initial."""

from django.contrib.gis.db import models
from django.db import migrations


class Migration(migrations.Migration):
    initial = True
    operations = [
        migrations.CreateModel(
            "Road",
            [
                ("id", models.IntegerField(primary_key=True, serialize=False)),
                ("name", models.TextField(null=True)),
                ("highway", models.TextField(null=True)),
                ("geom", models.LineStringField(null=True)),
            ],
            options={"db_table": "roads"},
        )
    ]
