"""Who may call each URL, by its name and method. Every URL of the site must have a row."""

ADMIN = {"admin"}
PATHOLOGISTS = {"pathologist"}
READERS = {"cytotech", "rescreener", "pathologist"}
STAFF = ADMIN | READERS
CAMERA = {"camera"}
LIS = {"lis"}
KNOWN = STAFF | CAMERA | LIS
ANYONE = KNOWN | {"stranger"}

WHO_MAY = {
    # The server
    "healthz": {"GET": ANYONE},
    # Accounts
    "login": {"GET": ANYONE, "POST": ANYONE},
    "logout": {"POST": STAFF},
    # Cases and intake
    # Worklist and review
    "worklist": {"GET": STAFF},
    "next-case": {"GET": READERS},
    "load-demo": {"POST": STAFF},
    "upload": {"GET": STAFF},
    "case-upload": {"GET": STAFF},
    "review": {"GET": STAFF},
    "teach": {"GET": READERS},
    "settle": {"GET": PATHOLOGISTS},
    "image-thumbnail": {"GET": STAFF},
    "cell-tile": {"GET": STAFF},
    "viewer-tile": {"GET": STAFF},
    "api-gallery": {"GET": STAFF},
    "api-gallery-row": {"GET": STAFF},
    "api-presence": {"POST": STAFF, "DELETE": STAFF},
    "api-image-cells": {"GET": STAFF, "POST": READERS},
    "api-image-label": {"POST": READERS},
    "api-teaching": {"GET": READERS},
    "api-unsettled": {"GET": PATHOLOGISTS},
    "api-cell": {"GET": STAFF},
    "api-cell-similar": {"GET": STAFF},
    "api-cell-settle": {"POST": PATHOLOGISTS},
    "api-reviews": {"POST": READERS},
    "api-undo": {"POST": READERS},
    "api-labels": {"GET": STAFF, "POST": ADMIN | PATHOLOGISTS},
    # Learning
    # Reports and dashboard
}
