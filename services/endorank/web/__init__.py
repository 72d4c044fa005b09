"""The pages for doctors: a door that translates HTTP into the platform's operations."""
