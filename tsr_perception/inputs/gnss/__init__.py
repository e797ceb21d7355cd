"""Readers of GNSS tracks (GPX, CSV and NMEA), and the repair of what loggers get wrong."""
