//! Words in formulas. A column of words holds places in a list of them, and a quoted word becomes its place.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tuplewise_gpu::ops::formula::Operation::{Equal, Unequal};

use super::names::{Meaning, nearest};
use super::parse::{Node, Tree};
use super::{Formula, Scope};
use crate::Result;

/// `f32` tells so many codes apart.
const MOST_WORDS: usize = 1 << 24;
/// A suggestion looks at no more words than this.
const MOST_WORDS_TO_SUGGEST: usize = 4096;

/// Some words, as their places in a vocabulary that other lists can share.
#[derive(Clone)]
pub struct WordList {
    vocabulary: Arc<[String]>,
    codes: Arc<[u32]>,
}

impl WordList {
    /// Numbers the words of all the lists together, so that any two can be compared.
    pub fn together<'a>(
        lists: impl IntoIterator<Item = Option<impl IntoIterator<Item = Cow<'a, str>>>>,
    ) -> Vec<Option<Self>> {
        let mut known = HashMap::new();
        let mut code = |word| {
            let next = known.len() as u32;
            *known.entry(word).or_insert(next)
        };
        let lists = lists.into_iter();
        let lists = Vec::from_iter(
            lists.map(|list| Some(Arc::from_iter(list?.into_iter().map(&mut code)))),
        );
        let mut vocabulary = vec![String::new(); known.len()];
        for (word, code) in known {
            vocabulary[code as usize] = word.into_owned();
        }
        let vocabulary = Arc::<[String]>::from(vocabulary);
        let list = |codes| Self {
            vocabulary: vocabulary.clone(),
            codes,
        };
        lists.into_iter().map(|codes| codes.map(list)).collect()
    }

    /// Each word's place in the vocabulary.
    pub fn codes(&self) -> &[u32] {
        &self.codes
    }

    /// The distinct words of all the lists.
    pub fn vocabulary(&self) -> &[String] {
        &self.vocabulary
    }

    fn words(&self) -> impl Iterator<Item = (&String, u32)> {
        let codes = self.codes.iter();
        codes.map(|&code| (&self.vocabulary[code as usize], code))
    }

    fn code(&self, name: &str, word: &str) -> Result<u32, String> {
        if let Some((_, code)) = self.words().find(|(known, _)| *known == word) {
            return Ok(code);
        }
        let known = self.words().take(MOST_WORDS_TO_SUGGEST);
        let remedy = match self.codes.is_empty() {
            true => String::new(),
            false => {
                let nearest = nearest(word, known.map(|(known, _)| known.clone()));
                format!("; the nearest is {nearest:?}")
            }
        };
        Err(format!("`{name}` has no word {word:?}{remedy}"))
    }
}

/// The columns that hold words.
#[derive(Clone, Default)]
pub(super) struct Holders {
    /// Each with any word that its list has twice.
    named: Vec<(String, WordList, Option<String>)>,
    /// Column k of a product has `lists[k % lists.len()]`.
    lists: Vec<Option<WordList>>,
}

/// What a node is, as far as words go.
#[derive(Clone, Copy)]
enum Kind<'a> {
    Number(Option<&'a str>),
    Word(&'a str),
    Words(&'a str, &'a WordList),
    /// Lowering says what is wrong with its name.
    Unknown,
}

impl Formula {
    /// Says that these columns stand for words: each of their values is a place in `words`, from 0.
    ///
    /// The formula can then compare them with a quoted word or with each other, by `==` and `!=`. Any other
    /// use of them is an [`Error::InvalidFormula`](crate::Error::InvalidFormula) when a job runs, and so is
    /// a quoted word that is not in the list. Two sets of points share one list.
    ///
    /// ```
    /// use tuplewise::{Device, Formula, reductions::Sum};
    ///
    /// let (water, species) = ([[0.0, 0.0], [0.6, 0.8], [-0.6, 0.8]], [1.0, 0.0, 0.0]);
    /// let bonds = Formula::new("if(species_i == 'O' && species_j == 'H', r, 0)")?
    ///     .columns(["x", "y", "species"])
    ///     .words(["species"], ["H", "O"]);
    /// let length: f64 = Device::auto().pairs(&water).attributes(&species).reduce(&bonds, Sum)?;
    /// assert!((length - 2.0).abs() < 1e-14);
    /// # Ok::<(), tuplewise::Error>(())
    /// ```
    #[must_use]
    pub fn words(
        mut self,
        columns: impl IntoIterator<Item = impl AsRef<str>>,
        words: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Self {
        let vocabulary = Arc::<[String]>::from_iter(words.into_iter().map(|it| it.as_ref().into()));
        let mut seen = HashSet::new();
        let twice = vocabulary.iter().find(|&word| !seen.insert(word)).cloned();
        let codes = (0..vocabulary.len() as u32).collect();
        let list = WordList { vocabulary, codes };
        for column in columns {
            let holder = (column.as_ref().into(), list.clone(), twice.clone());
            self.holders.named.push(holder);
        }
        self
    }

    /// As [`Formula::words`], with an entry for each of a product's lists, which its columns repeat.
    #[doc(hidden)]
    #[must_use]
    pub fn word_lists(mut self, lists: &[Option<WordList>]) -> Self {
        self.holders.lists = lists.into();
        self
    }

    /// With zero for every quoted word, so that its names can be checked before its columns are read.
    #[doc(hidden)]
    #[must_use]
    pub fn with_words_unchecked(self) -> Self {
        let nodes = self.tree.nodes.iter().enumerate();
        let words = nodes.filter(|(_, (node, _))| matches!(node, Node::Word(_)));
        self.numbered(words.map(|(id, _)| (id, 0)))
    }

    /// Each name that `==` or `!=` compares with a quoted word, or with another name, which gives `None`.
    #[doc(hidden)]
    pub fn compared(&self) -> impl Iterator<Item = (&str, Option<&str>)> {
        let nodes = &self.tree.nodes;
        let sides = nodes.iter().filter_map(|(node, _)| match node {
            Node::Apply(Equal | Unequal, sides) => {
                Some([[sides[0], sides[1]], [sides[1], sides[0]]])
            }
            _ => None,
        });
        sides
            .flatten()
            .filter_map(|[one, other]| match (&nodes[one].0, &nodes[other].0) {
                (Node::Name(name), Node::Word(word)) => Some((&**name, Some(&**word))),
                (Node::Name(name), Node::Name(_)) => Some((&**name, None)),
                _ => None,
            })
    }

    /// The number that each quoted word stands for, by its node. Fails if words are used as numbers.
    pub(super) fn codes(&self, scope: Scope) -> Result<HashMap<usize, u32>> {
        let (tree, mut codes) = (&self.tree, HashMap::new());
        let mut kinds = Vec::<Kind>::new();
        for (node, place) in &tree.nodes {
            let mut kind = Kind::Number(None);
            match node {
                Node::Word(word) => kind = Kind::Word(word),
                Node::Name(name) => {
                    let found = self.kind(scope, name);
                    kind = found.map_err(|problem| tree.mistake(*place, problem))?;
                }
                Node::Apply(Equal | Unequal, sides) => {
                    for [one, other] in [[sides[0], sides[1]], [sides[1], sides[0]]] {
                        let mistake = |problem| tree.mistake(tree.nodes[other].1, problem);
                        // A chain compares one word with two columns.
                        if let Some(code) = compare(kinds[one], kinds[other]).map_err(mistake)?
                            && *codes.entry(other).or_insert(code) != code
                        {
                            return Err(mistake(
                                "its two columns have different lists of words".into(),
                            ));
                        }
                    }
                }
                Node::Apply(_, arguments) => {
                    (arguments.iter()).try_for_each(|&id| require_number(tree, id, kinds[id]))?;
                }
                Node::Number(_) | Node::LongInteger => {}
            }
            kinds.push(kind);
        }
        require_number(tree, kinds.len() - 1, kinds[kinds.len() - 1])?;
        Ok(codes)
    }

    /// The same function, of numbers alone.
    pub(super) fn without_words(&self, scope: Scope) -> Result<Self> {
        Ok(self.numbered(self.codes(scope)?))
    }

    fn numbered(&self, codes: impl IntoIterator<Item = (usize, u32)>) -> Self {
        let (text, mut nodes) = (self.tree.text.clone(), self.tree.nodes.clone());
        for (id, code) in codes {
            nodes[id].0 = Node::Number(code.into());
        }
        Self {
            tree: Arc::new(Tree { text, nodes }),
            holders: Holders::default(),
            ..self.clone()
        }
    }

    fn kind<'a>(&'a self, scope: Scope, name: &'a str) -> Result<Kind<'a>, String> {
        let Holders { named, lists } = &self.holders;
        let (meaning, column) = match scope.meaning(self, name) {
            Ok(meaning @ Meaning::Column(column, _)) => (meaning, column),
            Ok(_) => return Ok(Kind::Number(Some(name))),
            Err(_) => return Ok(Kind::Unknown),
        };
        let endings: &[&str] = match scope {
            Scope::Pair(_) => &["", "_i", "_j"],
            Scope::Row(_) => &[""],
        };
        let is_it = |holder: &str| {
            let means_it =
                |ending| scope.meaning(self, &format!("{holder}{ending}")) == Ok(meaning);
            endings.iter().any(means_it)
        };
        let list = match named.iter().rfind(|(holder, ..)| is_it(holder)) {
            Some((.., Some(word))) => {
                return Err(format!("the list of words for `{name}` has {word:?} twice"));
            }
            Some((_, list, None)) => Some(list),
            None => column
                .checked_rem(lists.len())
                .and_then(|k| lists[k].as_ref()),
        };
        match list {
            Some(list) if list.vocabulary.len() > MOST_WORDS => Err(format!(
                "a formula can tell at most {MOST_WORDS} words apart"
            )),
            Some(list) => Ok(Kind::Words(name, list)),
            None => Ok(Kind::Number(Some(name))),
        }
    }
}

/// The code of `other` if it is a quoted word, or else what is wrong with it.
fn compare(one: Kind, other: Kind) -> Result<Option<u32>, String> {
    match (one, other) {
        (Kind::Words(name, list), Kind::Word(word)) => list.code(name, word).map(Some),
        (Kind::Words(name, list), Kind::Words(other, others))
            if !Arc::ptr_eq(&list.vocabulary, &others.vocabulary)
                && list.vocabulary != others.vocabulary =>
        {
            Err(format!(
                "`{name}` and `{other}` have different lists of words; give both the same one"
            ))
        }
        (Kind::Words(name, list), Kind::Number(other)) => Err(format!(
            "{}, and {} a number",
            holds_words(name, list),
            other.map_or("this is".into(), |other| format!("`{other}` is")),
        )),
        (Kind::Number(Some(name)), Kind::Word(word)) => {
            Err(format!("{word:?} is a word, and `{name}` is a number"))
        }
        (Kind::Number(None) | Kind::Word(_), Kind::Word(word)) => Err(format!(
            "{word:?} is a word, which can be compared only with a column of words"
        )),
        _ => Ok(None),
    }
}

fn require_number(tree: &Tree, id: usize, kind: Kind) -> Result<()> {
    let what = match kind {
        Kind::Word(word) => format!("{word:?} is a word"),
        Kind::Words(name, list) => holds_words(name, list),
        Kind::Number(_) | Kind::Unknown => return Ok(()),
    };
    let problem = format!("{what}, and words can only be compared, by == and !=");
    Err(tree.mistake(tree.nodes[id].1, problem))
}

/// With the word that best shows why it is not numbers.
fn holds_words(name: &str, list: &WordList) -> String {
    let words = || list.words().map(|(word, _)| word);
    let is_plain = |word: &&String| !word.is_empty() && word.parse::<f64>().is_err();
    match words().find(is_plain).or(words().next()) {
        Some(word) => format!("`{name}` holds words, such as {word:?}"),
        None => format!("`{name}` holds words"),
    }
}
