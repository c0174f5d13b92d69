// SPDX-License-Identifier: GPL-2.0

//! The parser of perf's `MetricExpr`.

use crate::{lexer::split_tokens, Op};
use anyhow::{bail, ensure, Context, Result};
use std::{iter::Peekable, vec};

/// This bounds the depth of a formula, and so of every recursion over one.
const MAX_TOKENS: usize = 1000;

/// The binary operators, from the lowest precedence to the highest.
const OPERATORS: [&[(&str, Op)]; 6] = [
    &[("|", Op::Or)],
    &[("^", Op::Xor)],
    &[("&", Op::And)],
    &[("<", Op::Lt), (">", Op::Gt)],
    &[("+", Op::Add), ("-", Op::Sub)],
    &[("*", Op::Mul), ("/", Op::Div), ("%", Op::Rem)],
];

/// An index into a catalog's table of the names that formulas use.
pub type SymbolId = usize;

/// What a formula reads from an event or a metric.
#[derive(Clone, Copy, PartialEq)]
pub enum Query {
    /// The count of an event, or the value of another metric.
    Value,
    /// `bytes(EVENT)`: the count times the event's size. perf does not have this function.
    Bytes,
    /// `has_event(EVENT)`.
    HasEvent,
    /// `source_count(EVENT)`: the number of PMUs that count it.
    SourceCount,
}

/// The syntax tree of a formula.
pub enum Formula {
    Number(f64),
    /// `duration_time`.
    Duration,
    /// A property of the machine, such as `#slots`, in lower case.
    Literal(String),
    /// `strcmp_cpuid_str(MIDR)`.
    IsCpuModel(String),
    Symbol(Query, SymbolId),
    Call(Op, Vec<Formula>),
}

struct Parser<'a> {
    tokens: Peekable<vec::IntoIter<&'a str>>,
    intern_symbol: &'a mut dyn FnMut(&str) -> SymbolId,
}

/// Returns whether `token` is an event or a metric, and not a number or an operator.
fn is_symbol(token: &str) -> bool {
    token.starts_with(char::is_alphabetic) || token.len() > 1 && token.contains(['@', ':'])
}

impl<'a> Parser<'a> {
    fn take_token(&mut self) -> Result<&'a str> {
        self.tokens.next().context("unexpected end of formula")
    }

    fn expect_token(&mut self, expected: &str) -> Result<()> {
        match self.tokens.next() {
            Some(token) if token == expected => Ok(()),
            Some(token) => bail!("expected '{expected}', got '{token}'"),
            None => bail!("expected '{expected}' at the end of the formula"),
        }
    }

    fn parse_conditional(&mut self) -> Result<Formula> {
        let if_true = self.parse_binary(0)?;
        if self.tokens.next_if_eq(&"if").is_none() {
            return Ok(if_true);
        }
        let condition = self.parse_binary(0)?;
        self.expect_token("else")?;
        Ok(Formula::Call(
            Op::If,
            vec![condition, if_true, self.parse_conditional()?],
        ))
    }

    fn parse_binary(&mut self, min_precedence: usize) -> Result<Formula> {
        let mut left = self.parse_operand()?;
        while let Some((precedence, op)) = self.peek_operator()
            && precedence >= min_precedence
        {
            self.take_token()?;
            left = Formula::Call(op, vec![left, self.parse_binary(precedence + 1)?]);
        }
        Ok(left)
    }

    fn peek_operator(&mut self) -> Option<(usize, Op)> {
        let token = self.tokens.peek()?;
        OPERATORS
            .iter()
            .enumerate()
            .find_map(|(precedence, operators)| {
                Some((
                    precedence,
                    operators.iter().find(|(sign, _)| sign == token)?.1,
                ))
            })
    }

    fn parse_operand(&mut self) -> Result<Formula> {
        Ok(match self.take_token()? {
            "-" => Formula::Call(Op::Sub, vec![Formula::Number(0.0), self.parse_operand()?]),
            "(" => {
                let inner = self.parse_conditional()?;
                self.expect_token(")")?;
                inner
            }
            "NaN" => Formula::Number(f64::NAN),
            function if self.tokens.next_if_eq(&"(").is_some() => {
                let call = self.parse_arguments(function)?;
                self.expect_token(")")?;
                call
            }
            token if token.starts_with('#') => Formula::Literal(token.to_lowercase()),
            token if token.eq_ignore_ascii_case("duration_time") => Formula::Duration,
            token if is_symbol(token) => self.make_symbol(Query::Value, token),
            token => Formula::Number(
                (token.parse().ok()).with_context(|| format!("unexpected '{token}'"))?,
            ),
        })
    }

    fn make_symbol(&mut self, query: Query, token: &str) -> Formula {
        Formula::Symbol(query, (self.intern_symbol)(&token.replace('\\', "")))
    }

    fn parse_query(&mut self, query: Query) -> Result<Formula> {
        let token = self.take_token()?;
        Ok(self.make_symbol(query, token))
    }

    fn parse_arguments(&mut self, function: &str) -> Result<Formula> {
        let op = match function {
            "min" => Op::Min,
            "max" => Op::Max,
            "d_ratio" => Op::Ratio,
            "bytes" => return self.parse_query(Query::Bytes),
            "has_event" => return self.parse_query(Query::HasEvent),
            "source_count" => return self.parse_query(Query::SourceCount),
            "strcmp_cpuid_str" => return Ok(Formula::IsCpuModel(self.take_token()?.into())),
            _ => bail!("there is no function '{function}'"),
        };
        let first = self.parse_conditional()?;
        self.expect_token(",")?;
        Ok(Formula::Call(op, vec![first, self.parse_conditional()?]))
    }
}

impl Formula {
    /// Parses `text`. `intern_symbol` gets each event or metric name, without its escapes.
    pub fn parse(text: &str, intern_symbol: &mut dyn FnMut(&str) -> SymbolId) -> Result<Self> {
        let tokens: Vec<_> = split_tokens(text).take(MAX_TOKENS + 1).collect();
        ensure!(
            tokens.len() <= MAX_TOKENS,
            "the formula has more than {MAX_TOKENS} tokens"
        );
        let tokens = tokens.into_iter().peekable();
        let mut parser = Parser {
            tokens,
            intern_symbol,
        };
        let formula = parser.parse_conditional()?;
        match parser.tokens.next() {
            Some(token) => bail!("unexpected '{token}'"),
            None => Ok(formula),
        }
    }
}
