<?xml version="1.0" encoding="UTF-8"?>
<schemalist gettext-domain="stoker">
  <schema id="org.stoker.Stoker" path="/org/stoker/Stoker/">
    <key name="window-size" type="(ii)">
      <default>(1280, 820)</default>
      <summary>Width and height of a new window</summary>
    </key>
    <key name="window-maximized" type="b">
      <default>false</default>
      <summary>Whether a new window is maximized</summary>
    </key>
    <key name="show-details" type="b">
      <default>true</default>
      <summary>Whether a wide window shows the details pane</summary>
    </key>
    <key name="color-scheme" type="s">
      <choices>
        <choice value="system"/>
        <choice value="light"/>
        <choice value="dark"/>
      </choices>
      <default>'system'</default>
      <summary>Light or dark style</summary>
    </key>
    <key name="recent-commands" type="a(sss)">
      <default>[]</default>
      <summary>Commands that were recorded, the latest first</summary>
      <description>Each has its command line and folder as they were typed, and an environment, which is saved empty.</description>
    </key>
    <key name="collect" type="as">
      <default>['cpu', 'wall', 'heap', 'locks']</default>
      <summary>What the next recording collects</summary>
    </key>
    <key name="source-folders" type="aay">
      <default>[]</default>
      <summary>Folders in which source files were located</summary>
    </key>
  </schema>
</schemalist>
