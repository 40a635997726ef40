"""Does to posts.name what Django's migration from unique=True to False does."""

import os

import django
from django.conf import settings
from django.db import connection, models

settings.configure(DATABASES={"default": {
    "ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}})
django.setup()


class Post(models.Model):
    name = models.TextField(unique=True, null=True)

    class Meta:
        app_label = "tests"
        db_table = "posts"


relaxed = models.TextField(null=True)
relaxed.set_attributes_from_name("name")
with connection.schema_editor() as editor:
    editor.alter_field(Post, Post._meta.get_field("name"), relaxed)
