"""Django's command line, on the database that libpq's variables name."""

import os

from django.conf import settings
from django.core.management import execute_from_command_line

settings.configure(
    INSTALLED_APPS=["django.contrib.gis", "roads"],
    DATABASES={
        "default": {
            "ENGINE": "django.contrib.gis.db.backends.postgis",
            "NAME": os.environ.get("PGDATABASE", "postgres"),
        }
    },
)
execute_from_command_line()
