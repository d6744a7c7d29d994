"""TLS for both directions. The certificates are files on the server, named by settings."""

import ssl

from django.conf import settings


def for_listening() -> ssl.SSLContext | None:
    """None for plain MLLP. A key or an authority without a certificate is a mistake, not a wish for that."""
    if not settings.HL7_CERT:
        if settings.HL7_KEY or settings.HL7_CLIENT_CA:
            raise ValueError("CYTODESK_HL7_CERT is not set")
        return None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(settings.HL7_CERT, settings.HL7_KEY or None)
    if settings.HL7_CLIENT_CA:
        context.load_verify_locations(settings.HL7_CLIENT_CA)
        context.verify_mode = ssl.CERT_REQUIRED
    return context


def for_sending() -> ssl.SSLContext:
    context = ssl.create_default_context(cafile=settings.HL7_CA or None)
    if settings.HL7_CERT:
        context.load_cert_chain(settings.HL7_CERT, settings.HL7_KEY or None)
    return context
