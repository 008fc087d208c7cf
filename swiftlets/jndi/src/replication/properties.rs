//! The text of a jndi.properties file for Qpid JMS's own context.

use std::collections::BTreeMap;

use super::uri::without_passwords;
use crate::protocol::{Binding, BindingType};

/// The first line, by which a router knows its own file.
pub fn heading(router: &str) -> String {
    format!("# Written by Apus router {}. Changes are overwritten.", escape(router))
}

/// The text, and the names left out, each with the reason.
pub fn render(router: &str, objects: &BTreeMap<String, Binding>) -> (String, Vec<(String, String)>) {
    let (mut text, mut left_out) = (heading(router), Vec::new());
    text += "\njava.naming.factory.initial=org.apache.qpid.jms.jndi.JmsInitialContextFactory\n";
    for (name, binding) in objects {
        let (kind, value) = match binding.kind {
            BindingType::Queue => ("queue", binding.address.clone()),
            BindingType::Topic => ("topic", binding.address.clone()),
            BindingType::ConnectionFactory => ("connectionfactory", without_passwords(&binding.address)),
        };
        if value.contains("${") {
            // One unknown variable would make the whole context fail.
            left_out
                .push((name.clone(), "Qpid JMS would take the `${` in its address for a variable".into()));
        } else {
            let key = escape(name).replace('=', "\\=").replace(':', "\\:");
            text += &format!("{kind}.{key}={}\n", escape(&value));
        }
    }
    (text, left_out)
}

/// Gives ASCII, which reads the same whichever encoding Java assumes.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for unit in text.encode_utf16() {
        match u8::try_from(unit).map(char::from) {
            Ok(c @ ('\\' | ' ')) => escaped.extend(['\\', c]),
            Ok(c) if c.is_ascii_graphic() => escaped.push(c),
            _ => escaped += &format!("\\u{unit:04x}"),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_escaped_and_passwords_and_variables_left_out() {
        let objects = [
            ("F", BindingType::ConnectionFactory, "amqp://h:1?a=b&jms.password=x"),
            ("a=b: \\é😀", BindingType::Queue, "é@hq"),
            ("news", BindingType::Topic, "news"),
            ("odd", BindingType::Queue, "${x}@hq"),
        ];
        let objects = objects.map(|(name, kind, address)| {
            (name.to_string(), Binding { kind, address: address.into(), router: "hq".into() })
        });
        let (text, left_out) = render("hq", &objects.into());
        assert_eq!(
            text.lines().skip(2).collect::<Vec<_>>(),
            [
                "connectionfactory.F=amqp://h:1?a=b",
                r"queue.a\=b\:\ \\\u00e9\ud83d\ude00=\u00e9@hq",
                "topic.news=news"
            ]
        );
        assert_eq!(left_out.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["odd"]);
    }
}
