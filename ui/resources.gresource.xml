<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/org/stoker/Stoker">
    <file>context-menu.ui</file>
    <file>details.ui</file>
    <file>record-dialog.ui</file>
    <file>search-bar.ui</file>
    <file>source-pane.ui</file>
    <file>start-page.ui</file>
    <file>summary-view.ui</file>
    <file>view-bar.ui</file>
    <file>window.ui</file>
    <file>workspace.ui</file>
    <file alias="gtk/help-overlay.ui">shortcuts.ui</file>
    <file>style.css</file>
  </gresource>
  <gresource prefix="/org/stoker/Stoker/icons/scalable/apps">
    <file>org.stoker.Stoker.svg</file>
  </gresource>
  <gresource prefix="/org/stoker/Stoker/icons/scalable/actions">
    <file alias="stk-compare-symbolic.svg">icons/stk-compare-symbolic.svg</file>
    <file alias="stk-cpu-symbolic.svg">icons/stk-cpu-symbolic.svg</file>
    <file alias="stk-cross-thread-symbolic.svg">icons/stk-cross-thread-symbolic.svg</file>
    <file alias="stk-invert-symbolic.svg">icons/stk-invert-symbolic.svg</file>
    <file alias="stk-locks-symbolic.svg">icons/stk-locks-symbolic.svg</file>
    <file alias="stk-marks-symbolic.svg">icons/stk-marks-symbolic.svg</file>
    <file alias="stk-memory-symbolic.svg">icons/stk-memory-symbolic.svg</file>
    <file alias="stk-output-symbolic.svg">icons/stk-output-symbolic.svg</file>
    <file alias="stk-processes-symbolic.svg">icons/stk-processes-symbolic.svg</file>
    <file alias="stk-summary-symbolic.svg">icons/stk-summary-symbolic.svg</file>
    <file alias="stk-threads-symbolic.svg">icons/stk-threads-symbolic.svg</file>
    <file alias="stk-values-symbolic.svg">icons/stk-values-symbolic.svg</file>
    <file alias="stk-path-symbolic.svg">icons/stk-path-symbolic.svg</file>
    <file alias="stk-waiting-symbolic.svg">icons/stk-waiting-symbolic.svg</file>
  </gresource>
</gresources>
