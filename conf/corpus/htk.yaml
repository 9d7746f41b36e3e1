_target_: lipnet_visemes.corpora.htk.read
root: null # a script file or a folder
mlf: null # words.mlf, or the only MLF beside it
dictionary: null # dict, or the only dictionary beside it
speaker_pattern: null # a regular expression whose group is the speaker in a file's path
