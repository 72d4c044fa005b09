"""DICOM and video files to pictures in capture order. Runs on the client's side, never in a server."""
