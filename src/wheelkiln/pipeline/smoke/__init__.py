"""The smoke test. driver.py and watcher.py run inside the cell, and import nothing of wheelkiln."""
