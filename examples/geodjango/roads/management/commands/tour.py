"""Reads and writes through each model, and prints what it found as JSON."""

import json

from django.contrib.gis.geos import LineString, Point, Polygon
from django.core.management.base import BaseCommand
from django.db import IntegrityError

from roads.models import Cell, GridRoad, Place, Posting, Road, Word


def read() -> dict[str, object]:
    window = Polygon.from_bbox((9.51, 47.13, 9.53, 47.15))
    window.srid = 4326
    in_window = GridRoad.objects.filter(geom__intersects=window)
    postings = Posting.objects.filter(word="landstrasse").order_by("road")
    matches = Road.objects.raw(
        "SELECT r.id, r.name FROM roads_search(%s, 5, within => %s::geometry) s"
        " JOIN roads r ON r.id = s.doc ORDER BY s.score DESC, s.doc",
        ["landstrasse schloss*", window.ewkt],
    )
    return {
        "window": sorted(road.id for road in in_window),
        "plan": in_window.explain(analyze=True),
        "cells": [[c.pk, c.home_count] for c in Cell.objects.order_by("pk")],
        "doc_count": Word.objects.get(pk="landstrasse").doc_count,
        "postings": [posting.road.id for posting in postings.select_related("road")],
        "posting_by_key": Posting.objects.get(pk=postings[0].pk).road_id,
        "search": [road.id for road in matches],
    }


def write() -> dict[str, object]:
    line = LineString((9.48, 47.06), (9.62, 47.26), srid=4326)
    Road(id=-1, name="Neuweg", geom=line).save()

    place = Place(id=-1, name="Django", geom=Point(9.48, 47.06, srid=4326))
    place.save()
    place.geom = Point(9.62, 47.26, srid=4326)  # in another cell
    place.save()
    try:
        Place.objects.create(id=-1, geom=Point(9.48, 47.06, srid=4326))
        duplicate = "accepted"
    except IntegrityError:
        duplicate = "refused"

    return {
        "new_road": GridRoad.objects.get(pk=-1).name,
        "moved_place": Place.objects.get(pk=-1).geom.coords,
        "duplicate": duplicate,
    }


class Command(BaseCommand):
    def handle(self, **options: object) -> None:
        found = read() | write()
        Road.objects.filter(pk=-1).delete()
        Place.objects.filter(pk=-1).delete()
        self.stdout.write(json.dumps(found))
