# Runs the script that a test left for this step, if any.
if command -v mini-settings > /dev/null; then . mini-settings; fi
if [ -f "$MINI_HOOKS/$1" ]; then . "$MINI_HOOKS/$1"; fi
