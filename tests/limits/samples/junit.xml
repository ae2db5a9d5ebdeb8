<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="all">
    <testcase classname="a.B" name="café" file="a/B.java"/>
    <testcase classname="a.B" name="fails"><failure message="1 &lt; 2">trace</failure></testcase>
    <testcase name="later"><skipped/></testcase>
  </testsuite>
</testsuites>
