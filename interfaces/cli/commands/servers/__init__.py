"""The commands that start servers. All but `demo` run until they are stopped."""
