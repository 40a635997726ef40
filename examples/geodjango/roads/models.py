"""The demo's tables, and unmanaged models over what gridindex makes of them."""

from django.contrib.gis.db import models


class RoadColumns(models.Model):
    id = models.IntegerField(primary_key=True)
    name = models.TextField(null=True)
    highway = models.TextField(null=True)
    geom = models.LineStringField(null=True)

    class Meta:
        abstract = True


class Road(RoadColumns):
    """Write here."""

    class Meta:
        db_table = "roads"


class GridRoad(RoadColumns):
    """Read windows here."""

    class Meta:
        managed = False
        db_table = "roads_grid"


class Cell(models.Model):
    cell_id = models.IntegerField(primary_key=True)
    record_count = models.BigIntegerField()
    home_count = models.BigIntegerField()
    geom = models.PolygonField(null=True)

    class Meta:
        managed = False
        db_table = "roads_master"


class Word(models.Model):
    word = models.TextField(primary_key=True)
    doc_count = models.BigIntegerField()
    total_count = models.BigIntegerField()

    class Meta:
        managed = False
        db_table = "roads_words"


class Posting(models.Model):
    id = models.TextField(primary_key=True)
    word = models.ForeignKey(Word, models.DO_NOTHING, db_column="word")
    road = models.ForeignKey(Road, models.DO_NOTHING, db_column="doc")
    count = models.IntegerField()

    class Meta:
        managed = False
        db_table = "roads_postings"


class Place(models.Model):
    """A converted table, which is read and written like any other."""

    id = models.IntegerField(primary_key=True)
    name = models.TextField(null=True)
    geom = models.PointField(null=True)

    class Meta:
        db_table = "places"
