import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from portal.server.seats import seated

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "portal.settings")
application = seated(get_wsgi_application())
_ = get_resolver().url_patterns  # Imports every page now: once for all forks, and before the first request.
