"""Tests on a database that Django builds from the migrations."""

from django.contrib.gis.geos import LineString, Point
from django.db.models import Sum, Value
from django.test import TransactionTestCase

from roads.models import Cell, Place, Road, Word
from roads.search import Matches


class Flushed(TransactionTestCase):
    """Django truncates the tables after each test, which empties what is derived."""

    def write_and_read(self) -> None:
        self.assertFalse(Word.objects.exists() or Cell.objects.exists())
        line = LineString((9.48, 47.06), (9.62, 47.26), srid=4326)
        Road.objects.create(id=1, name="Neuweg", geom=line)
        Place.objects.create(id=1, geom=Point(9.48, 47.06, srid=4326))
        self.assertEqual(Road.objects.get(Matches("id", Value("neuweg"))).id, 1)
        self.assertEqual(Cell.objects.aggregate(rows=Sum("home_count")), {"rows": 1})

    def test_first(self) -> None:
        self.write_and_read()

    def test_same_keys_again(self) -> None:
        self.write_and_read()
