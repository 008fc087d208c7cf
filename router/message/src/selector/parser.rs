//! The grammar and its typing rules, one function for each level of precedence.
//!
//! One token decides every choice, so the first fault is reported where it stands.

use std::collections::BTreeSet;

use super::expression::{Comparison, Expression, Type};
use super::field::Field;
use super::like::Like;
use super::number::{Arithmetic, Number};
use super::token::{Kind, Token, tokenize};
use super::{MAX_NESTING, SelectorError};

type Parsed<T = Expression> = Result<T, SelectorError>;
type Rule<'a> = fn(&mut Parser<'a>) -> Parsed;

const COMPARISONS: [(&str, Comparison); 6] = [
    ("=", Comparison::Equal),
    ("<>", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];
const SUMS: [(&str, Arithmetic); 2] = [("+", Arithmetic::Add), ("-", Arithmetic::Subtract)];
const PRODUCTS: [(&str, Arithmetic); 3] =
    [("*", Arithmetic::Multiply), ("/", Arithmetic::Divide), ("%", Arithmetic::Remainder)];

pub fn parse(selector: &str) -> Parsed {
    let mut parser = Parser { selector, tokens: tokenize(selector)?, next: 0, nesting: 0 };
    let condition = parser.disjunction()?;
    if parser.peek().kind != Kind::End {
        return Err(parser.expected("an operator or the end"));
    }
    parser.check(&condition, 0, Type::Bool)?;
    Ok(condition)
}

struct Parser<'a> {
    selector: &'a str,
    tokens: Vec<Token<'a>>,
    /// Never passes the `End` token.
    next: usize,
    nesting: usize,
}

impl<'a> Parser<'a> {
    fn disjunction(&mut self) -> Parsed {
        self.logic("OR", Self::conjunction, Expression::Or)
    }

    fn conjunction(&mut self) -> Parsed {
        self.logic("AND", Self::negation, Expression::And)
    }

    fn logic(&mut self, keyword: &str, term: Rule<'a>, join: fn(Vec<Expression>) -> Expression) -> Parsed {
        let (start, first) = (self.next, term(self)?);
        if !self.peek().is(keyword) {
            return Ok(first);
        }
        self.check(&first, start, Type::Bool)?;
        let mut terms = vec![first];
        while self.take(keyword) {
            terms.push(self.typed(Type::Bool, term)?);
        }
        Ok(join(terms))
    }

    fn negation(&mut self) -> Parsed {
        if !self.take("NOT") {
            return self.predicate();
        }
        let inner = self.nested(|parser| parser.typed(Type::Bool, Self::negation))?;
        Ok(Expression::Not(inner.into()))
    }

    fn predicate(&mut self) -> Parsed {
        let (start, left) = (self.next, self.sum()?);
        if let Some(comparison) = self.take_one_of(&COMPARISONS) {
            return self.comparison(left, start, comparison);
        }
        let is_null_test = self.take("IS");
        let negated = self.take("NOT");
        if is_null_test {
            self.require("NULL", "NULL")?;
            let test = Expression::IsNull(left.into());
            Ok(if negated { Expression::Not(test.into()) } else { test })
        } else if self.take("BETWEEN") {
            self.check(&left, start, Type::Number)?;
            self.between(left, negated)
        } else if self.take("IN") {
            self.check(&left, start, Type::String)?;
            Ok(Expression::In { negated, value: left.into(), choices: self.choices()? })
        } else if self.take("LIKE") {
            self.check(&left, start, Type::String)?;
            Ok(Expression::Like { negated, value: left.into(), pattern: self.pattern()? })
        } else if negated {
            Err(self.expected("BETWEEN, IN or LIKE"))
        } else {
            Ok(left)
        }
    }

    fn comparison(&mut self, left: Expression, start: usize, comparison: Comparison) -> Parsed {
        let wanted = match comparison {
            Comparison::Equal | Comparison::NotEqual => left.known_type(),
            _ => self.check(&left, start, Type::Number).map(|()| Some(Type::Number))?,
        };
        let right = match wanted {
            Some(wanted) => self.typed(wanted, Self::sum)?,
            None => self.sum()?,
        };
        Ok(Expression::Compare(comparison, [left, right].into()))
    }

    fn between(&mut self, value: Expression, negated: bool) -> Parsed {
        let low = self.typed(Type::Number, Self::sum)?;
        self.require("AND", "AND and an upper bound")?;
        let high = self.typed(Type::Number, Self::sum)?;
        Ok(Expression::Between { negated, value_low_high: [value, low, high].into() })
    }

    fn choices(&mut self) -> Parsed<BTreeSet<String>> {
        self.require("(", "`(`")?;
        let mut choices = BTreeSet::from([self.string()?]);
        while self.take(",") {
            choices.insert(self.string()?);
        }
        self.require(")", "`,` or `)`")?;
        Ok(choices)
    }

    fn pattern(&mut self) -> Parsed<Box<Like>> {
        let (start, pattern) = (self.next, self.string()?);
        let escape = self.take("ESCAPE").then(|| {
            let (start, escape) = (self.next, self.string()?);
            escape.parse().map_err(|_| self.expected_at(start, "exactly one escape character"))
        });
        let like = Like::new(&pattern, escape.transpose()?);
        like.map(Box::new).map_err(|expected| self.expected_at(start, &expected))
    }

    fn string(&mut self) -> Parsed<String> {
        let token = self.peek();
        if token.kind != Kind::String {
            return Err(self.expected("a string in single quotes"));
        }
        self.next += 1;
        Ok(token.unquoted())
    }

    fn sum(&mut self) -> Parsed {
        self.arithmetic(&SUMS, Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.arithmetic(&PRODUCTS, Self::signed)
    }

    fn arithmetic(&mut self, operators: &[(&str, Arithmetic)], operand: Rule<'a>) -> Parsed {
        let (start, first) = (self.next, operand(self)?);
        let mut steps = Vec::new();
        while let Some(operator) = self.take_one_of(operators) {
            self.check(&first, start, Type::Number)?;
            steps.push((operator, self.typed(Type::Number, operand)?));
        }
        Ok(if steps.is_empty() { first } else { Expression::Arithmetic(first.into(), steps) })
    }

    fn signed(&mut self) -> Parsed {
        let Some(negative) = self.take_one_of(&[("-", true), ("+", false)]) else {
            return self.primary();
        };
        if self.peek().kind == Kind::Integer {
            return self.number(Number::integer(self.peek().text, negative));
        }
        let inner = self.nested(|parser| parser.typed(Type::Number, Self::signed))?.into();
        // A plus changes no number, but it does ask for one.
        Ok(if negative { Expression::Negate(inner) } else { Expression::Arithmetic(inner, Vec::new()) })
    }

    fn primary(&mut self) -> Parsed {
        if !self.take("(") {
            return self.leaf();
        }
        let inner = self.nested(Self::disjunction)?;
        self.require(")", "an operator or `)`")?;
        Ok(inner)
    }

    fn leaf(&mut self) -> Parsed {
        let token = self.peek();
        let leaf = match token.kind {
            Kind::Integer => return self.number(Number::integer(token.text, false)),
            Kind::Decimal => return self.number(Number::decimal(token.text)),
            Kind::String => Expression::String(token.unquoted()),
            Kind::Name => Expression::Field(Field::named(token.text)),
            Kind::QuotedName => Expression::Field(Field::named(&token.unquoted())),
            _ if token.is("TRUE") || token.is("FALSE") => Expression::Bool(token.is("TRUE")),
            _ if token.is("NULL") => return Err(self.expected("a value (to test for null, write IS NULL)")),
            _ => return Err(self.expected("a name, a literal or `(`")),
        };
        self.next += 1;
        Ok(leaf)
    }

    fn number(&mut self, read: Result<Number, &str>) -> Parsed {
        let number = read.map_err(|expected| self.expected(expected))?;
        self.next += 1;
        Ok(Expression::Number(number))
    }

    /// Parses what the token just taken has opened.
    fn nested(&mut self, rule: Rule<'a>) -> Parsed {
        if self.nesting == MAX_NESTING {
            let expected = format!("at most {MAX_NESTING} levels of nesting");
            return Err(self.expected_at(self.next - 1, &expected));
        }
        self.nesting += 1;
        let inner = rule(self);
        self.nesting -= 1;
        inner
    }

    fn typed(&mut self, wanted: Type, rule: Rule<'a>) -> Parsed {
        let (start, expression) = (self.next, rule(self)?);
        self.check(&expression, start, wanted)?;
        Ok(expression)
    }

    /// Refuses an expression, which began at the token `start`, if no message can give it that type.
    fn check(&self, expression: &Expression, start: usize, wanted: Type) -> Parsed<()> {
        let Some(found) = expression.known_type().filter(|&found| found != wanted) else { return Ok(()) };
        let [wanted, found] = [wanted, found].map(|kind| match kind {
            Type::Bool => "a condition",
            Type::Number => "a number",
            Type::String => "a string",
        });
        let problem = format!("expected {wanted}, but found {found}");
        Err(SelectorError::new(self.selector, self.tokens[start].byte_offset, problem))
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[self.next]
    }

    fn take(&mut self, fixed: &str) -> bool {
        let is_next = self.peek().is(fixed);
        self.next += usize::from(is_next);
        is_next
    }

    fn take_one_of<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(fixed, _)| self.take(fixed)).map(|&(_, meaning)| meaning)
    }

    fn require(&mut self, fixed: &str, expected: &str) -> Parsed<()> {
        if self.take(fixed) { Ok(()) } else { Err(self.expected(expected)) }
    }

    fn expected(&self, expected: &str) -> SelectorError {
        self.expected_at(self.next, expected)
    }

    fn expected_at(&self, index: usize, expected: &str) -> SelectorError {
        let token = self.tokens[index];
        SelectorError::expected(self.selector, token.byte_offset, expected, token.text)
    }
}
