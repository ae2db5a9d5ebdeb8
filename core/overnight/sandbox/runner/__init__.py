"""The first process of every sandbox. It is mounted there alone, so it imports only the standard library and itself."""
