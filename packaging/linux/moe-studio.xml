<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-moe-studio">
    <comment>MoE Studio project</comment>
    <sub-class-of type="application/zip"/>
    <icon name="moe-studio"/>
    <glob pattern="*.moe"/>
  </mime-type>
</mime-info>
