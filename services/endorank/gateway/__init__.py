"""The gRPC door. It only translates."""
