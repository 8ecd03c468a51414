<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>tributary</groupId>
    <artifactId>tributary-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>tributary</artifactId>

  <build>
    <testSourceDirectory>${trib.tests}</testSourceDirectory>
    <resources>
      <resource>
        <directory>${trib.output}/native</directory>
        <targetPath>tributary/linux-${os.arch}</targetPath>
      </resource>
    </resources>
  </build>

  <profiles>
    <profile>
      <id>tests</id>
      <properties>
        <trib.tests>${trib.root}/test/jvm/binding</trib.tests>
      </properties>
    </profile>
  </profiles>
</project>
