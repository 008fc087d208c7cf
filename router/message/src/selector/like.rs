//! `LIKE` patterns, matched in one pass over the text.
//!
//! `%` splits a pattern into pieces of fixed length. The first and the last are tied to the ends of the
//! text. Each of the others is taken where it first occurs, since no later place leaves more for the rest.

use std::collections::BTreeMap;

/// The longest piece between two `%` that may hold a `_`. It bounds the work for each character.
const MAX_MASKED_CHARS: usize = 1024;
const WORD_BITS: usize = u64::BITS as usize;

/// `None` stands for `_`.
type Piece = Vec<Option<char>>;

pub struct Like {
    first: Piece,
    inner: Vec<Search>,
    /// `None` if the pattern has no `%`.
    last: Option<Piece>,
}

impl Like {
    /// The error is what was expected.
    pub fn new(pattern: &str, escape: Option<char>) -> Result<Self, String> {
        let (mut closed, mut piece) = (Vec::new(), Piece::new());
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            match character {
                _ if Some(character) == escape => {
                    let escaped = characters.next().ok_or("a pattern that does not end with its escape")?;
                    piece.push(Some(escaped));
                }
                '%' => closed.push(std::mem::take(&mut piece)),
                '_' => piece.push(None),
                _ => piece.push(Some(character)),
            }
        }
        let mut closed = closed.into_iter();
        let Some(first) = closed.next() else {
            return Ok(Self { first: piece, inner: Vec::new(), last: None });
        };
        let inner = closed.filter(|piece| !piece.is_empty()).map(|piece| Search::new(&piece));
        Ok(Self { first, inner: inner.collect::<Result<_, _>>()?, last: Some(piece) })
    }

    pub fn matches(&self, text: &str) -> bool {
        let fits = |wanted: &Option<char>, found: Option<char>| found.is_some() && wanted.or(found) == found;
        let mut rest = text.chars();
        if !self.first.iter().all(|wanted| fits(wanted, rest.next())) {
            return false;
        }
        let Some(last) = &self.last else { return rest.next().is_none() };
        last.iter().rev().all(|wanted| fits(wanted, rest.next_back()))
            && self.inner.iter().try_fold(rest.as_str(), |rest, search| search.after(rest)).is_some()
    }
}

enum Search {
    Literal(String),
    Masked(Masks),
}

impl Search {
    fn new(piece: &[Option<char>]) -> Result<Self, String> {
        match piece.iter().copied().collect() {
            Some(literal) => Ok(Self::Literal(literal)),
            None if piece.len() <= MAX_MASKED_CHARS => Ok(Self::Masked(Masks::new(piece))),
            None => Err(format!("at most {MAX_MASKED_CHARS} characters between two `%` if one is `_`")),
        }
    }

    /// What follows the first occurrence.
    fn after<'a>(&self, text: &'a str) -> Option<&'a str> {
        match self {
            Self::Literal(literal) => text.split_once(literal.as_str()).map(|(_, rest)| rest),
            Self::Masked(masks) => masks.after(text),
        }
    }
}

/// The shift-and search: one bit for each place in the piece follows all partial matches at once.
struct Masks {
    length: usize,
    /// The places that each character of the piece fits.
    named: BTreeMap<char, Vec<u64>>,
    /// The places that every character fits.
    any: Vec<u64>,
}

impl Masks {
    fn new(piece: &[Option<char>]) -> Self {
        let set = |mask: &mut Vec<u64>, place: usize| mask[place / WORD_BITS] |= 1 << (place % WORD_BITS);
        let mut any = vec![0; piece.len().div_ceil(WORD_BITS)];
        (0..piece.len()).filter(|&place| piece[place].is_none()).for_each(|place| set(&mut any, place));
        let mut named = BTreeMap::new();
        for (place, wanted) in piece.iter().enumerate() {
            if let Some(character) = *wanted {
                set(named.entry(character).or_insert_with(|| any.clone()), place);
            }
        }
        Self { length: piece.len(), named, any }
    }

    fn after<'a>(&self, text: &'a str) -> Option<&'a str> {
        let last_place = self.length - 1;
        let mut reached = [0_u64; MAX_MASKED_CHARS / WORD_BITS];
        let mut rest = text.chars();
        while reached[last_place / WORD_BITS] & (1 << (last_place % WORD_BITS)) == 0 {
            let mask = self.named.get(&rest.next()?).unwrap_or(&self.any);
            let mut carry = 1;
            for (word, fitting) in reached.iter_mut().zip(mask) {
                (*word, carry) = (((*word << 1) | carry) & fitting, *word >> (WORD_BITS - 1));
            }
        }
        Some(rest.as_str())
    }
}
