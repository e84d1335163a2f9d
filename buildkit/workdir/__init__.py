"""What the tool owns on disk: a work folder's state and lock, its status, and its removal."""
