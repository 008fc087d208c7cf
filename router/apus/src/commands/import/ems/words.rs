//! Cuts a line into `word`, `"quoted word"` and `key = value`.

use std::iter::Peekable;
use std::str::Chars;

#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub text: String,
    /// What follows its `=`.
    pub value: Option<String>,
}

impl Word {
    pub fn is(&self, keyword: &str) -> bool {
        self.text.eq_ignore_ascii_case(keyword)
    }

    /// The word, unless it has a value.
    pub fn bare(&self) -> Option<&str> {
        self.value.is_none().then_some(&self.text)
    }
}

/// For lines in which commas separate, as between a destination's properties.
pub fn listed(line: &str) -> Result<Vec<Word>, &'static str> {
    // `10 MB` and `1,000` must not be read as 10 and 1.
    split(line, true, |word| {
        ["kb", "mb", "gb"].iter().any(|unit| word.is(unit))
            || word.text.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// For lines in which a value may hold commas and blanks, and lasts until the next key.
pub fn keyed(line: &str) -> Result<Vec<Word>, &'static str> {
    split(line, false, |_| true)
}

fn split(line: &str, commas: bool, continues_value: fn(&Word) -> bool) -> Result<Vec<Word>, &'static str> {
    if line.contains(|character: char| character.is_control() && character != '\t') {
        return Err("it has a control character; save the file as UTF-8");
    }
    let separates = |character: &char| character.is_whitespace() || (commas && *character == ',');
    let mut rest = line.chars().peekable();
    let mut words: Vec<Word> = Vec::new();
    loop {
        while rest.next_if(separates).is_some() {}
        match rest.peek() {
            None | Some('#') => return Ok(words),
            Some('=') => return Err("it has an `=` without a key; put a value with blanks in double quotes"),
            Some(_) => {}
        }
        let text = read(&mut rest, |character| separates(character) || *character == '=')?;
        while rest.next_if(|character| character.is_whitespace()).is_some() {}
        let mut word = Word { text, value: None };
        if rest.next_if_eq(&'=').is_some() {
            while rest.next_if(|character| character.is_whitespace()).is_some() {}
            word.value = Some(read(&mut rest, separates)?);
        }
        match words.last_mut().and_then(|last| last.value.as_mut()) {
            Some(value) if word.value.is_none() && continues_value(&word) => value.extend([" ", &word.text]),
            _ => words.push(word),
        }
    }
}

fn read(rest: &mut Peekable<Chars<'_>>, ends: impl Fn(&char) -> bool) -> Result<String, &'static str> {
    let (mut text, mut is_quoted) = (String::new(), false);
    while let Some(character) = rest.next_if(|character| is_quoted || !ends(character)) {
        match character {
            '"' => is_quoted = !is_quoted,
            '\\' if is_quoted && rest.next_if_eq(&'"').is_some() => text.push('"'),
            _ => text.push(character),
        }
    }
    if is_quoted { Err("a double quote is never closed") } else { Ok(text) }
}
