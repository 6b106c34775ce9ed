"""Parsing of lessons and the glossary from Markdown into data classes, without Qt."""
