"""Learning algorithms: networks, training, clustering, decision trees and error bounds."""
