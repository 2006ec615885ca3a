<?xml version="1.0" encoding="UTF-8"?>
<!-- Only formats with a magic or a name of their own: never all JSON, gzip or text. -->
<mime-info xmlns="http://www.freedesktop.org/standards/shared-mime-info">
  <mime-type type="application/x-stoker-capture">
    <comment>Stoker capture</comment>
    <icon name="org.stoker.Stoker"/>
    <glob pattern="*.stoker"/>
    <magic priority="80">
      <match type="string" offset="0" value="\x89STOKER\n"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-sysprof-capture">
    <comment>Sysprof capture</comment>
    <glob pattern="*.syscap"/>
    <magic priority="80">
      <match type="little32" offset="0" value="0xfdca975e"/>
      <match type="big32" offset="0" value="0xfdca975e"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-perf-data">
    <comment>perf recording</comment>
    <glob pattern="perf.data"/>
    <glob pattern="perf.data.old"/>
    <glob pattern="*.perf.data"/>
    <magic priority="80">
      <match type="string" offset="0" value="PERFILE2"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-heaptrack">
    <comment>heaptrack recording</comment>
    <glob pattern="heaptrack.*.gz" weight="60"/>
    <glob pattern="heaptrack.*.zst" weight="60"/>
  </mime-type>
  <mime-type type="application/x-pprof">
    <comment>pprof profile</comment>
    <glob pattern="*.pprof"/>
    <glob pattern="*.pprof.gz"/>
    <magic priority="60">
      <match type="string" offset="0" value="heap profile:"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-v8-profile">
    <comment>V8 profile</comment>
    <sub-class-of type="application/json"/>
    <glob pattern="*.cpuprofile"/>
    <glob pattern="*.heapprofile"/>
  </mime-type>
  <mime-type type="application/x-speedscope">
    <comment>speedscope profile</comment>
    <sub-class-of type="application/json"/>
    <glob pattern="*.speedscope.json"/>
  </mime-type>
  <mime-type type="text/x-folded-stacks">
    <comment>Folded stacks</comment>
    <sub-class-of type="text/plain"/>
    <glob pattern="*.folded"/>
    <glob pattern="*.collapsed"/>
  </mime-type>
</mime-info>
