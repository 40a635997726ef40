"""Prints the layers that QGIS lists by default, and the edits that it offers."""

import json
import os

from qgis.core import (QgsApplication, QgsDataSourceUri, QgsProviderRegistry,
                       QgsVectorDataProvider, QgsVectorLayer)

EDITS = ("AddFeatures", "ChangeAttributeValues", "ChangeGeometries", "DeleteFeatures")


def offers():
    uri = QgsDataSourceUri()
    uri.setConnection(os.environ["PGHOST"], os.environ["PGPORT"],
                      os.environ["PGDATABASE"], "", "")
    postgres = QgsProviderRegistry.instance().providerMetadata("postgres")
    found = {}
    for table in postgres.createConnection(uri.uri(), {}).tables():
        name = table.tableName()
        if not table.geometryColumn():
            continue
        key = {"master": "cell_id", "grid": "id"}.get(name.split("_")[-1], "")
        uri.setDataSource(table.schema(), name, table.geometryColumn(), "", key)
        layer = QgsVectorLayer(uri.uri(), name, "postgres")
        assert layer.isValid(), name
        offered = layer.dataProvider().capabilities()
        found[f"{table.schema()}.{name}"] = {
            "features": sum(1 for _ in layer.getFeatures()),
            "edits": [e for e in EDITS if offered & getattr(QgsVectorDataProvider, e)],
        }
    return found


application = QgsApplication([], False)
application.initQgis()
print(json.dumps(offers()), flush=True)
application.exitQgis()
