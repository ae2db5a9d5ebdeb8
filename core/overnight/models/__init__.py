"""Language models behind one interface, with their prices."""
