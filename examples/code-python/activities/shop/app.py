"""The component `shop`. Importing a module declares its activities and workflows."""

import orders  # noqa: F401
import subscriptions  # noqa: F401
