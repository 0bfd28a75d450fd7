<?xml version="1.0" encoding="UTF-8"?>
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-cltrace">
    <comment>OpenCL trace</comment>
    <icon name="cltrace"/>
    <glob pattern="*.cltrace"/>
    <magic>
      <match type="string" offset="0" value="\x89CLTRACE"/>
    </magic>
  </mime-type>
</mime-info>
