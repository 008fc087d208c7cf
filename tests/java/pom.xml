<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>apus</groupId>
  <artifactId>apus-jms-tests</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <description>Fetches one line of Qpid JMS and Spring, chosen by profile, for the Makefile.</description>

  <profiles>
    <profile>
      <id>jakarta</id>
      <properties>
        <qpid.version>2.10.0</qpid.version>
        <spring.version>6.2.11</spring.version>
      </properties>
    </profile>
    <profile>
      <id>javax</id>
      <properties>
        <qpid.version>1.16.0</qpid.version>
        <spring.version>5.3.39</spring.version>
      </properties>
    </profile>
  </profiles>

  <dependencies>
    <dependency>
      <groupId>org.apache.qpid</groupId>
      <artifactId>qpid-jms-client</artifactId>
      <version>${qpid.version}</version>
    </dependency>
    <dependency>
      <groupId>org.springframework</groupId>
      <artifactId>spring-jms</artifactId>
      <version>${spring.version}</version>
    </dependency>
    <dependency>
      <groupId>org.springframework</groupId>
      <artifactId>spring-context</artifactId>
      <version>${spring.version}</version>
    </dependency>
  </dependencies>

  <build>
    <directory>${project.basedir}/../../target/java/maven</directory>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
