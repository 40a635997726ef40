"""Reads and writes through each model, and prints what it found as JSON."""

import json

from django.contrib.gis.geos import LineString, Point, Polygon
from django.core.management.base import BaseCommand
from django.core.paginator import Paginator
from django.db import IntegrityError
from django.db.models import Count, Value

from roads.models import Cell, GridRoad, Place, Posting, Road, Word
from roads.search import Highlight, Matches, Score


def read() -> dict[str, object]:
    window = Polygon.from_bbox((9.51, 47.13, 9.53, 47.15))
    window.srid = 4326
    in_window = GridRoad.objects.filter(geom__intersects=window)
    postings = Posting.objects.filter(word="landstrasse").order_by("road")
    return {
        "window": sorted(road.id for road in in_window),
        "plan": in_window.explain(analyze=True),
        "cells": [[c.pk, c.home_count] for c in Cell.objects.order_by("pk")],
        "doc_count": Word.objects.get(pk="landstrasse").doc_count,
        "postings": [posting.road.id for posting in postings.select_related("road")],
        "posting_by_key": Posting.objects.get(pk=postings[0].pk).road_id,
    }


def search(text: str) -> dict[str, object]:
    query = Value(text)
    matching = Road.objects.filter(Matches("id", query))
    best_first = (
        matching.exclude(highway="primary")
        .annotate(marked=Highlight("name", query))
        .order_by(Score("id", query).desc(), "id")
    )
    pages = Paginator(best_first, per_page=5)
    return {
        "search_plan": best_first[5:10].explain(),
        "page": [[road.id, road.marked] for road in pages.page(2)],
        "count": pages.count,
        "facets": dict(matching.values_list("highway").annotate(roads=Count("*"))),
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
        found = read() | search("landstrasse schloss*") | write()
        Road.objects.filter(pk=-1).delete()
        Place.objects.filter(pk=-1).delete()
        self.stdout.write(json.dumps(found))
