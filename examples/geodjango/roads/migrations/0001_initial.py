"""The extension and the tables.  With the demo's data loaded, pass --fake-initial."""

from django.contrib.gis.db import models
from django.contrib.postgres.operations import CreateExtension
from django.db import migrations


class Migration(migrations.Migration):
    initial = True
    operations = [
        CreateExtension("gridindex"),
        migrations.CreateModel(
            "Road",
            [
                ("id", models.IntegerField(primary_key=True, serialize=False)),
                ("name", models.TextField(null=True)),
                ("highway", models.TextField(null=True)),
                ("geom", models.LineStringField(null=True)),
            ],
            options={"db_table": "roads"},
        ),
        migrations.CreateModel(
            "Place",
            [
                ("id", models.IntegerField(primary_key=True, serialize=False)),
                ("name", models.TextField(null=True)),
                ("geom", models.PointField(null=True)),
            ],
            options={"db_table": "places"},
        ),
    ]
