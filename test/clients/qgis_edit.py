"""Opens a relation in QGIS, selects by rectangle, edits, and prints what it saw.

The arguments are the relation, which has the columns id, name and geom, and
optionally its key column.  libpq's variables name the server.
"""

import json
import os
import sys

from qgis.core import (QgsApplication, QgsDataSourceUri, QgsFeature, QgsGeometry,
                       QgsRectangle, QgsVectorLayer)


def edit(relation, key=""):
    uri = QgsDataSourceUri()
    uri.setConnection(os.environ["PGHOST"], os.environ["PGPORT"],
                      os.environ["PGDATABASE"], "", "")
    uri.setDataSource("public", relation, "geom", "", key)
    layer = QgsVectorLayer(uri.uri(), relation, "postgres")
    assert layer.isValid()

    layer.selectByRect(QgsRectangle(2.5, 2.5, 9.5, 6.5))
    selected = sorted(layer.selectedFeatures(), key=lambda feature: feature["id"])
    seen = {"count": layer.featureCount(), "selected": [f["id"] for f in selected]}

    added = QgsFeature(layer.fields())
    added["name"] = "added"
    added.setGeometry(QgsGeometry.fromWkt("POINT(30 30)"))
    assert layer.startEditing()
    assert layer.changeAttributeValue(selected[0].id(),
                                      layer.fields().indexOf("name"), "renamed")
    assert layer.changeGeometry(selected[1].id(),
                                QgsGeometry.fromWkt("POINT(19.5 19.5)"))
    assert layer.deleteFeature(selected[2].id())
    assert layer.addFeature(added)
    assert layer.commitChanges(), layer.commitErrors()
    return seen


application = QgsApplication([], False)
application.initQgis()
print(json.dumps(edit(*sys.argv[1:])), flush=True)
application.exitQgis()
