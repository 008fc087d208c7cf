<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"
         xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>apus</groupId>
  <artifactId>apus-test-brokers</artifactId>
  <version>0.1.0</version>
  <packaging>pom</packaging>
  <description>Fetches one foreign broker with its client, chosen by profile, for the Makefile.</description>

  <profiles>
    <profile>
      <id>artemis</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.artemis</groupId>
          <artifactId>artemis-jakarta-server</artifactId>
          <version>2.57.0</version>
        </dependency>
        <dependency>
          <groupId>org.apache.artemis</groupId>
          <artifactId>artemis-amqp-protocol</artifactId>
          <version>2.57.0</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>activemq</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.activemq</groupId>
          <artifactId>activemq-kahadb-store</artifactId>
          <version>6.3.3</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <!-- A client alone, for the sake of its API: JMS 1.1, in javax.jms. -->
      <id>activemq5</id>
      <dependencies>
        <dependency>
          <groupId>org.apache.activemq</groupId>
          <artifactId>activemq-client</artifactId>
          <version>5.16.7</version>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>joram</id>
      <dependencies>
        <dependency>
          <groupId>org.ow2.joram</groupId>
          <artifactId>joram-mom-core</artifactId>
          <version>5.10.0</version>
        </dependency>
        <dependency>
          <groupId>org.ow2.joram</groupId>
          <artifactId>joram-client-jms</artifactId>
          <version>5.10.0</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>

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
