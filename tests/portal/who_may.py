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
    # Learning
    # Reports and dashboard
}
