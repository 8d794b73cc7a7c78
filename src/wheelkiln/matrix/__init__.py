"""Config and compatibility data -> cells and builds."""
