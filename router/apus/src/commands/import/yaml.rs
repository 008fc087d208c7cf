//! Writes YAML as people do: short entries on one line. The YAML library has neither that nor comments.

const WIDTH: usize = 110;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    /// A number or a switch.
    Literal(String),
    List(Vec<Value>),
    Map(Vec<(String, Value)>),
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Literal(number.to_string())
    }
}

impl From<bool> for Value {
    fn from(switch: bool) -> Self {
        Self::Literal(switch.to_string())
    }
}

impl Value {
    pub const EMPTY: Self = Self::Map(Vec::new());

    pub fn map<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        Self::Map(entries.into_iter().map(|(key, value)| (key.into(), value)).collect())
    }

    pub fn field(key: &str, value: impl Into<Value>) -> Self {
        Self::map([(key, value.into())])
    }

    pub fn list<T: Into<Value>>(elements: impl IntoIterator<Item = T>) -> Self {
        Self::List(elements.into_iter().map(Into::into).collect())
    }

    /// Maps and lists grow. Returns whether a different single value had to make way.
    pub fn merge(&mut self, other: Value) -> bool {
        match (self, other) {
            (Self::Map(entries), Self::Map(more)) => more.into_iter().fold(false, |clash, (key, value)| {
                match entries.iter().position(|(known, _)| *known == key) {
                    Some(index) => entries[index].1.merge(value) || clash,
                    None => {
                        entries.push((key, value));
                        clash
                    }
                }
            }),
            (Self::List(elements), Self::List(more)) => {
                elements.extend(more);
                false
            }
            (this, other) => std::mem::replace(this, other) != *this,
        }
    }

    fn inline(&self) -> String {
        match self {
            // Otherwise the router would take it for an environment variable.
            Self::Text(text) => scalar(&text.replace("${", "$${")),
            Self::Literal(literal) => literal.clone(),
            Self::List(elements) => {
                format!("[{}]", elements.iter().map(Self::inline).collect::<Vec<_>>().join(", "))
            }
            Self::Map(entries) if entries.is_empty() => "{}".into(),
            Self::Map(entries) => {
                let entries =
                    entries.iter().map(|(key, value)| format!("{}: {}", scalar(key), value.inline()));
                format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
            }
        }
    }

    /// Appends the value under `key`, or else as an element of a list.
    pub fn write(&self, key: Option<&str>, indent: usize, lines: &mut Vec<String>) {
        let head = key.map_or("-".into(), |key| format!("{}:", scalar(key)));
        let head = format!("{:indent$}{head}", "");
        let line = format!("{head} {}", self.inline());
        let children: Vec<(Option<&str>, &Value)> = match self {
            _ if line.len() <= WIDTH => Vec::new(),
            Self::Map(entries) => entries.iter().map(|(key, value)| (Some(key.as_str()), value)).collect(),
            Self::List(elements) => elements.iter().map(|element| (None, element)).collect(),
            Self::Text(_) | Self::Literal(_) => Vec::new(),
        };
        if children.is_empty() {
            return lines.push(line);
        }
        lines.extend(key.map(|_| head.clone()));
        let first = lines.len();
        children.into_iter().for_each(|(key, child)| child.write(key, indent + 2, lines));
        if key.is_none() {
            lines[first].replace_range(..head.len(), &head);
        }
    }
}

fn scalar(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./@>*".contains(&byte))
        && !KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword));
    match is_plain {
        true => text.into(),
        false => format!("\"{}\"", one_line(&text.replace('\\', "\\\\").replace('"', "\\\""))),
    }
}

/// Escapes whatever could end a line or hide in one, in the way of YAML's double quotes.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        match u32::from(character) {
            0x20..0x7f => line.push(character),
            _ if character.is_alphanumeric() => line.push(character),
            code @ ..=0xffff => line += &format!("\\u{code:04x}"),
            code => line += &format!("\\U{code:08x}"),
        }
    }
    line
}
