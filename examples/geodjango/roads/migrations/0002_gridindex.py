"""A grid and a word index on the roads, and the places converted in place."""

from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("roads", "0001_initial")]
    operations = [
        migrations.RunSQL(
            "SELECT grid_partition('roads', 7, 4)", "SELECT grid_drop('roads')"
        ),
        migrations.RunSQL(
            "SELECT word_index('roads', 'name')", "SELECT word_drop('roads')"
        ),
        migrations.RunSQL(
            "SELECT grid_convert('places', 4)", "SELECT grid_revert('places')"
        ),
    ]
