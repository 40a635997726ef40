"""The search functions of the roads' word index, as expressions for any query."""

from django.db.models import BooleanField, FloatField, Func, TextField


class Matches(Func):
    function = "roads_matches"
    output_field = BooleanField()


class Score(Func):
    function = "roads_score"
    output_field = FloatField()


class Highlight(Func):
    function = "roads_highlight"
    output_field = TextField()
