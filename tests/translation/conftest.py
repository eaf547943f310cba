from tests.support.memory import free_gateways, lean_memory

__all__ = ["free_gateways", "lean_memory"]
