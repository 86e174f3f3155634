//! Numbers that compare as words do.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use ahash::RandomState;
use tuplewise::Device;
use tuplewise::internal::{map_below, sort};

/// The words are dealt by their hashes into so many shares, which threads number apart.
const SHARES: usize = 64;

/// The bytes of a word that can be [`packed`].
pub const MOST_PACKED: usize = 15;

/// A number that sorts as the word does: its bytes, zeros, and then its length.
pub fn packed(word: &[u8]) -> u128 {
    let mut bytes = [0; MOST_PACKED + 1];
    bytes[..word.len()].copy_from_slice(word);
    bytes[MOST_PACKED] = word.len() as u8;
    u128::from_be_bytes(bytes)
}

/// A long word with its hash, so that a table need not read it again to place it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hashed<'a>(pub &'a [u8], pub u64);

impl Hash for Hashed<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.1);
    }
}

/// Numbers words in the order in which they first come.
pub struct Numbering<W> {
    known: HashMap<W, u32, RandomState>,
    pub words: Vec<W>,
}

impl<W: Hash + Eq + Copy> Numbering<W> {
    pub fn new() -> Self {
        Self {
            known: HashMap::default(),
            words: Vec::new(),
        }
    }

    pub fn number(&mut self, word: W) -> u32 {
        *self.known.entry(word).or_insert_with(|| {
            self.words.push(word);
            self.words.len() as u32 - 1
        })
    }
}

/// Some rows, numbered among themselves.
struct Piece<W> {
    numbers: Vec<u32>,
    /// For each share, its words and their numbers.
    shares: Vec<Vec<(W, u32)>>,
}

/// A code for each word of the `pieces`, which has fewer than 2^32 in all. Equal words have equal codes, and if
/// `ordered` the codes sort as the words do.
pub fn codes<W: Hash + Ord + Copy + Send + Sync>(
    device: &Device,
    pieces: usize,
    piece: &(dyn Fn(usize) -> Vec<W> + Sync),
    ordered: bool,
) -> Vec<u32> {
    let dealer = RandomState::new();
    let pieces = map_below(device, pieces, &|number| {
        let (mut numbering, mut shares) = (Numbering::new(), vec![Vec::new(); SHARES]);
        let numbers = Vec::from_iter(piece(number).iter().map(|&word| numbering.number(word)));
        for (word, number) in numbering.words.into_iter().zip(0..) {
            shares[dealer.hash_one(word) as usize % SHARES].push((word, number));
        }
        Piece { numbers, shares }
    });
    // A share's distinct words, and for each piece the places of its words among those.
    let shares = map_below(device, SHARES, &|share| {
        let mut numbering = Numbering::new();
        let places = |piece: &Piece<W>| {
            let words = piece.shares[share].iter();
            Vec::from_iter(words.map(|&(word, _)| numbering.number(word)))
        };
        let places = Vec::from_iter(pieces.iter().map(places));
        (numbering.words, places)
    });

    let distinct = shares.iter().flat_map(|(words, _)| words).copied();
    let mut ranks = Vec::from_iter(0..shares.iter().map(|(words, _)| words.len() as u32).sum());
    if ordered {
        let mut distinct = Vec::from_iter(distinct.zip(0_u32..));
        sort(device, &mut distinct);
        for ((_, place), rank) in distinct.into_iter().zip(0..) {
            ranks[place as usize] = rank;
        }
    }
    let codes = map_below(device, pieces.len(), &|number| {
        let (piece, mut ranks) = (&pieces[number], &ranks[..]);
        let mut codes = vec![0; piece.shares.iter().map(Vec::len).sum()];
        for (own, (words, places)) in piece.shares.iter().zip(&shares) {
            for (&(_, own), &place) in own.iter().zip(&places[number]) {
                codes[own as usize] = ranks[place as usize];
            }
            ranks = &ranks[words.len()..];
        }
        Vec::from_iter(piece.numbers.iter().map(|&own| codes[own as usize]))
    });
    codes.concat()
}
