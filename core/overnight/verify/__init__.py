"""The platform's own judgement of a change, and the receipt that proves it."""
