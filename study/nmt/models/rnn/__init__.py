"""The recurrent models of Sutskever et al. 2014, Bahdanau et al. 2015 and Luong et al. 2015."""
