//! Values, items and the inbox.
