"""Learns from two sides which difference in output to hunt."""
