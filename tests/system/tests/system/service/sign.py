"""Prints the headers with which a sender's own package signs a body: sign.py SCHEME SECRET ID AGE_SECONDS BODY."""

import hashlib
import hmac
import json
import sys
import time
from datetime import UTC, datetime

scheme, secret, message_id, age, body = sys.argv[1:]
sent = int(time.time()) - int(age)

if scheme == "stripe":
    from stripe import WebhookSignature

    headers = {"Stripe-Signature": WebhookSignature.generate_signature_header(body, secret, sent)}
elif scheme == "standard":
    from standardwebhooks import Webhook

    signature = Webhook(secret).sign(message_id, datetime.fromtimestamp(sent, UTC), body)
    headers = {"webhook-id": message_id, "webhook-timestamp": str(sent), "webhook-signature": signature}
else:
    digest = hmac.new(secret.encode(), f"v0:{sent}:{body}".encode(), hashlib.sha512).hexdigest()
    headers = {"X-Sent": str(sent), "X-Signature": f"v0={digest}"}

print(json.dumps(headers))
