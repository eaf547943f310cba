"""How a running gateway is asked: HTTP for metrics and health, and a control socket for the verbs."""
