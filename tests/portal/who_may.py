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
    "models": {"GET": STAFF},
    "training-run": {"GET": STAFF},
    "training-data": {"GET": STAFF},
    "start-refit": {"POST": ADMIN | PATHOLOGISTS},
    "start-full-run": {"POST": ADMIN | PATHOLOGISTS},
    "cancel-training": {"POST": ADMIN | PATHOLOGISTS},
    "promote": {"POST": PATHOLOGISTS},
    "roll-back": {"POST": PATHOLOGISTS},
    "take-snapshot": {"POST": ADMIN | PATHOLOGISTS},
    "add-label": {"POST": ADMIN | PATHOLOGISTS},
    "import-labels": {"POST": PATHOLOGISTS},
    "api-model-list": {"GET": STAFF},
    "api-model-detail": {"GET": STAFF},
    "api-model-roll-back": {"POST": PATHOLOGISTS},
    "api-training-run-list": {"GET": STAFF, "POST": ADMIN | PATHOLOGISTS},
    "api-training-run-detail": {"GET": STAFF},
    "api-training-run-cancel": {"POST": ADMIN | PATHOLOGISTS},
    "api-training-run-promote": {"POST": PATHOLOGISTS},
    "api-snapshot-list": {"GET": STAFF, "POST": ADMIN | PATHOLOGISTS},
    "api-snapshot-detail": {"GET": STAFF},
    "api-snapshot-export": {"GET": ADMIN | PATHOLOGISTS},
    "api-lab-label-list": {"GET": STAFF, "POST": ADMIN | PATHOLOGISTS},
    "api-case-export": {"GET": ADMIN | PATHOLOGISTS},
    "api-label-imports": {"POST": PATHOLOGISTS},
    "api-agreement": {"GET": STAFF},
    # Reports and dashboard
    "case-report": {"GET": STAFF},
    "key-cell": {"GET": STAFF},
    "after-signout": {"GET": READERS},
    "look-backs": {"GET": READERS},
    "record-look-back": {"POST": PATHOLOGISTS},
    "dashboard": {"GET": STAFF},
    "dashboard-csv": {"GET": STAFF},
    "api-dashboard": {"GET": STAFF},
    "api-sign-out": {"GET": READERS},
    "api-draft": {"GET": READERS, "PUT": READERS},
    "api-release": {"POST": {"cytotech", "rescreener"}},
    "api-refer": {"POST": READERS},
    "api-rescreen": {"POST": {"rescreener", "pathologist"}},
    "api-second-opinion": {"POST": READERS},
    "api-sign": {"POST": PATHOLOGISTS},
    "api-amend": {"POST": PATHOLOGISTS},
    "api-uphold": {"POST": PATHOLOGISTS},
    "api-ask-opinion": {"POST": READERS},
    "api-withdraw-opinion": {"DELETE": READERS},
    "api-report-list": {"GET": STAFF | LIS},
    "api-report-feed": {"GET": STAFF | LIS},
    "api-report-detail": {"GET": STAFF | LIS},
    "api-report-fhir": {"GET": STAFF | LIS},
    "api-report-pdf": {"GET": STAFF | LIS},
    "api-look-back-list": {"GET": READERS},
    "api-look-back-detail": {"GET": READERS},
    "api-look-back-close": {"POST": PATHOLOGISTS},
}
