//! Splits a selector into tokens.

use winnow::Parser;
use winnow::ascii::Caseless;
use winnow::combinator::{alt, opt, repeat};
use winnow::error::EmptyError;
use winnow::token::{one_of, take_till, take_until, take_while};

use super::SelectorError;
use super::field::RFH2_PREFIX;

type Lexed<T> = Result<T, EmptyError>;

const KEYWORDS: [&str; 11] =
    ["AND", "BETWEEN", "ESCAPE", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "TRUE"];
const LINE_BREAKS: [char; 2] = ['\n', '\r'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A keyword, an operator or punctuation.
    Fixed,
    Name,
    QuotedName,
    String,
    Integer,
    Decimal,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub byte_offset: usize,
}

impl Token<'_> {
    pub fn is(&self, fixed: &str) -> bool {
        self.kind == Kind::Fixed && self.text.eq_ignore_ascii_case(fixed)
    }

    /// What a string or a quoted name stands for.
    pub fn unquoted(&self) -> String {
        let quote = &self.text[..1];
        self.text[1..self.text.len() - 1].replace(&quote.repeat(2), quote)
    }
}

/// The last token is always `End`.
pub fn tokenize(selector: &str) -> Result<Vec<Token<'_>>, SelectorError> {
    let last_line_bytes = selector.rsplit(LINE_BREAKS).next().map_or(0, str::len);
    let mut tokens = Vec::new();
    let mut rest = selector;
    loop {
        rest = rest.trim_start();
        let byte_offset = selector.len() - rest.len();
        let refuse = |expected, found| SelectorError::expected(selector, byte_offset, expected, found);
        let start = rest;
        if rest.is_empty() {
            tokens.push(Token { kind: Kind::End, text: "", byte_offset });
            return Ok(tokens);
        } else if rest.starts_with("/*") {
            block_comment(&mut rest).map_err(|_| refuse("a comment that ends with `*/`", start))?;
        } else if rest.starts_with("--") && rest.len() > last_line_bytes {
            // As in Qpid JMS, this is a comment only if a line break ends it. Otherwise it is two signs.
            rest = rest.trim_start_matches(|character| !LINE_BREAKS.contains(&character));
        } else {
            let (kind, text) = token.with_taken().parse_next(&mut rest).map_err(|_| {
                if start.starts_with(['\'', '"']) {
                    refuse("a closing quote for this one", start)
                } else {
                    refuse("a name, a literal or an operator", &start[..start.ceil_char_boundary(1)])
                }
            })?;
            tokens.push(Token { kind, text, byte_offset });
        }
    }
}

fn block_comment(input: &mut &str) -> Lexed<()> {
    ("/*", take_until(0.., "*/"), "*/").void().parse_next(input)
}

fn token(input: &mut &str) -> Lexed<Kind> {
    let operator = alt(("<>", "<=", ">=", one_of(b"=<>+-*/%(),").take()));
    alt((
        word,
        number,
        operator.value(Kind::Fixed),
        quoted('\'').value(Kind::String),
        quoted('"').value(Kind::QuotedName),
    ))
    .parse_next(input)
}

/// A doubled quote reads like two quoted texts in a row.
fn quoted<'a>(quote: char) -> impl Parser<&'a str, (), EmptyError> {
    repeat(1.., (quote, take_till(0.., quote), quote).void())
}

fn word(input: &mut &str) -> Lexed<Kind> {
    let continues = |character| starts_name(character) || unicode_ident::is_xid_continue(character);
    let name = || (one_of(starts_name), take_while(0.., continues)).void();
    let in_rfh2 = (RFH2_PREFIX, name(), repeat(0.., ('.', name()).void()).map(|()| ())).void();
    let word = alt((in_rfh2, name())).take().parse_next(input)?;
    let is_keyword = KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(word));
    Ok(if is_keyword { Kind::Fixed } else { Kind::Name })
}

/// Java's rule: a letter, a currency sign or connecting punctuation.
fn starts_name(character: char) -> bool {
    let is_currency = matches!(character,
        '$' | '¢'..='¥' | '\u{58f}' | '\u{60b}' | '\u{7fe}' | '\u{7ff}' | '\u{9f2}' | '\u{9f3}' | '\u{9fb}'
        | '\u{af1}' | '\u{bf9}' | '\u{e3f}' | '\u{17db}' | '\u{20a0}'..='\u{20c0}' | '\u{a838}' | '\u{fdfc}'
        | '\u{fe69}' | '\u{ff04}' | '\u{ffe0}' | '\u{ffe1}' | '\u{ffe5}' | '\u{ffe6}');
    let is_connector = matches!(
        character,
        '_' | '\u{203f}' | '\u{2040}' | '\u{2054}' | '\u{fe33}' | '\u{fe34}' | '\u{fe4d}'
            ..='\u{fe4f}' | '\u{ff3f}'
    );
    character.is_alphabetic() || is_currency || is_connector
}

fn number(input: &mut &str) -> Lexed<Kind> {
    let long = || opt(one_of(b"lL"));
    let width = || one_of(b"fFdD");
    let exponent = || (one_of(b"eE"), opt(one_of(b"+-")), digits(10));
    let fraction = alt(((digits(10), '.', opt(digits(10))).void(), ('.', digits(10)).void()));
    alt((
        (Caseless("0x"), digits(16), long()).value(Kind::Integer),
        (Caseless("0b"), digits(2), long()).value(Kind::Integer),
        (fraction, opt(exponent()), opt(width())).value(Kind::Decimal),
        (digits(10), exponent(), opt(width())).value(Kind::Decimal),
        (digits(10), width()).value(Kind::Decimal),
        (digits(10), long()).value(Kind::Integer),
    ))
    .parse_next(input)
}

/// Java permits underscores between digits.
fn digits<'a>(radix: u32) -> impl Parser<&'a str, (), EmptyError> {
    let digit = move |character: char| character.is_digit(radix);
    (one_of(digit), repeat(0.., (take_while(0.., '_'), one_of(digit)).void()).map(|()| ())).void()
}
