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
      <match type="string" offset="0" value="goroutine profile: total "/>
      <match type="string" offset="0" value="--- mutex:\n"/>
      <match type="string" offset="0" value="--- contention:\n"/>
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
  <mime-type type="application/x-kcachegrind">
    <comment>Callgrind or Cachegrind profile</comment>
    <glob pattern="callgrind.out*"/>
    <glob pattern="cachegrind.out*"/>
    <glob pattern="*.callgrind"/>
    <magic priority="80">
      <match type="string" offset="0" value="# callgrind format"/>
      <match type="string" offset="0" value="version: 1\ncreator: xdebug"/>
      <match type="string" offset="0" value="desc: I1 cache:"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-valgrind-massif">
    <comment>Massif heap profile</comment>
    <glob pattern="massif.out*"/>
    <glob pattern="*.massif"/>
    <magic priority="80">
      <match type="string" offset="0" value="desc: ">
        <match type="string" offset="6:512" value="\ntime_unit: "/>
      </match>
    </magic>
  </mime-type>
  <mime-type type="application/x-python-profile">
    <comment>Python cProfile statistics</comment>
    <glob pattern="*.prof" weight="40"/>
    <glob pattern="*.pstats"/>
    <glob pattern="*.cprofile"/>
    <magic priority="60">
      <match type="string" offset="0" value="\x7b\x29\x03" mask="0x7f7fff"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-java-flight-recording">
    <comment>Java flight recording</comment>
    <glob pattern="*.jfr"/>
    <magic priority="80">
      <match type="string" offset="0" value="FLR\0\0"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-jemalloc-heap">
    <comment>jemalloc heap profile</comment>
    <glob pattern="jeprof.*.heap"/>
    <magic priority="80">
      <match type="string" offset="0" value="heap_v2/"/>
    </magic>
  </mime-type>
  <mime-type type="application/x-jslb">
    <comment>Firefox Profiler profile</comment>
    <glob pattern="*.jslb"/>
    <glob pattern="*.jslb.gz"/>
    <magic priority="80">
      <match type="string" offset="0" value="\xdc\xdfJSLB\x01\0"/>
    </magic>
  </mime-type>
</mime-info>
